vault_lib = static_library('vault', run_command(find, '*.c', check: true).stdout().split(),
  include_directories: src, dependencies: [base, env, jansson])
vault = declare_dependency(link_with: vault_lib, include_directories: src, dependencies: [base, env, jansson])
