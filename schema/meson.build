custom_target('schema', output: 'role.schema.json', capture: true,
  command: executable('generate', 'generate.c', include_directories: src, native: true, c_args: '-fno-sanitize=all',
    override_options: ['b_sanitize=none', 'b_coverage=false']),
  install: true, install_dir: get_option('datadir') / 'ambit')
