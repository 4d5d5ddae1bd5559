gate_lib = static_library('gate', run_command(find, '*.c', check: true).stdout().split(),
  include_directories: src, dependencies: [base, policy, audit, libevent, dependency('threads')])
gate = declare_dependency(link_with: gate_lib, include_directories: src, dependencies: [base, policy, audit, libevent, dependency('threads')])
