vault_sources = run_command(find, '*.c', check: true).stdout().replace('keychain_helper.c', '').split()
vault_lib = static_library('vault', vault_sources, include_directories: src, dependencies: [base, env])
vault = declare_dependency(link_with: vault_lib, include_directories: src, dependencies: [base, env])

helpers += {'ambit-keychain': {
  'sources': files('keychain_helper.c'),
  'dependencies': [base, dependency('libsecret-1', include_type: 'system')],
}}
