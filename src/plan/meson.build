plan_lib = static_library('plan', run_command(find, '*.c', check: true).stdout().split(),
  include_directories: src, dependencies: [base, env, policy, audit, libevent])
plan = declare_dependency(link_with: plan_lib, include_directories: src, dependencies: [base, env, policy, audit, libevent])
