policy_lib = static_library('policy', run_command(find, '*.c', check: true).stdout().split(),
  include_directories: src, dependencies: [base, env, yaml])
policy = declare_dependency(link_with: policy_lib, include_directories: src, dependencies: [base, env, yaml])
