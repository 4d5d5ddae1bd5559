base_lib = static_library('base', run_command(find, '*.c', check: true).stdout().split(), data_table, seccomp_table,
  include_directories: src)
base = declare_dependency(link_with: base_lib, include_directories: src)
