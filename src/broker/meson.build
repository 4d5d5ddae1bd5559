llhttp = dependency('libllhttp', required: false)
if not llhttp.found()
  # Debian 12 ships it as source.
  llhttp_include = include_directories('/usr/share/include/llhttp', is_system: true)
  llhttp = declare_dependency(include_directories: llhttp_include,
    link_with: static_library('llhttp', '/usr/share/llhttp/api.c', '/usr/share/llhttp/http.c',
      '/usr/share/llhttp/llhttp.c', include_directories: llhttp_include, c_args: '-w'))
endif

broker_needs = [base, env, policy, libevent, jansson, llhttp, dependency('openssl', version: '>= 3')]
broker_lib = static_library('broker', run_command(find, '*.c', check: true).stdout().replace('main.c', '').split(),
  include_directories: src, dependencies: broker_needs)
broker = declare_dependency(link_with: broker_lib, include_directories: src, dependencies: broker_needs)

helpers += {'ambit-broker': {'sources': files('main.c'), 'dependencies': [broker]}}
