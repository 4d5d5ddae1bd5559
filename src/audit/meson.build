audit_lib = static_library('audit', run_command(find, '*.c', check: true).stdout().split(),
  include_directories: src, dependencies: [base, env])
audit = declare_dependency(link_with: audit_lib, include_directories: src, dependencies: [base, env])
