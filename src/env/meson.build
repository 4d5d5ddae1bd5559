# Plain C17 on libc alone: of base/ it uses only the header span.h.
env_sources = run_command(find, '*.c', check: true).stdout().split()
libambit = both_libraries('ambit', env_sources, include_directories: src, c_args: ['-U_GNU_SOURCE', '-pedantic'],
  gnu_symbol_visibility: 'hidden', version: '0.1.0', install: true)
env = declare_dependency(link_with: libambit.get_static_lib(), include_directories: src, dependencies: [base])

install_headers('ambit.h')
install_man(meson.project_source_root() / 'man/libambit.3')
import('pkgconfig').generate(libambit, description: 'Builds a child process\'s environment with no secret in it')

if get_option('tests')
  executable('example_launcher', meson.project_source_root() / 'examples/launcher.c', c_args: '-U_GNU_SOURCE',
    link_with: libambit.get_static_lib())
endif
