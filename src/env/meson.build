env_lib = static_library('env', run_command(find, '*.c', check: true).stdout().split(),
  include_directories: src, dependencies: [base])
env = declare_dependency(link_with: env_lib, include_directories: src, dependencies: [base])
