base_lib = static_library('base', run_command(find, '*.c', check: true).stdout().split(), data_table, seccomp_table,
  include_directories: src, dependencies: libevent.partial_dependency(compile_args: true))
base = declare_dependency(link_with: base_lib, include_directories: src)
