sandbox_lib = static_library('sandbox', run_command(find, '*.c', check: true).stdout().split(),
  include_directories: src, dependencies: [base, libevent])
sandbox = declare_dependency(link_with: sandbox_lib, include_directories: src, dependencies: [base, libevent])
