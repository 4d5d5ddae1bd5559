broker_lib = static_library('broker', run_command(find, '*.c', check: true).stdout().split(),
  include_directories: src, dependencies: [base, env, policy, libevent, jansson])
broker = declare_dependency(link_with: broker_lib, include_directories: src, dependencies: [base, env, policy, libevent, jansson])
