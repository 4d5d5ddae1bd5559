if get_option('tests')
  cmocka = dependency('cmocka')
  everything = [base, env, policy, audit, vault, plan, sandbox, gate, broker]
  foreach source : run_command(find, 'unit/*.c', check: true).stdout().split()
    name = source.split('/')[1].split('.')[0]
    test(name, executable(name, source, dependencies: [everything, cmocka, dependency('libseccomp')],
      c_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root())), timeout: 300)
  endforeach
  # Small programs that end-to-end tests run.
  foreach source : run_command(find, 'programs/*.c', check: true).stdout().split()
    executable(source.split('/')[1].split('.')[0], source, c_args: '-fno-sanitize=all',
      override_options: ['b_sanitize=none', 'b_coverage=false'])
  endforeach
  # These are declared in every build, so that the linter knows their flags.
  foreach source : run_command(find, 'fuzz/*.c', check: true).stdout().split()
    executable(source.split('/')[1].split('.')[0], source, dependencies: everything, link_args: '-fsanitize=fuzzer',
      build_by_default: get_option('fuzz'))
  endforeach
  static_library('bench', run_command(find, '../bench/*.c', check: true).stdout().split(), include_directories: src)
endif
