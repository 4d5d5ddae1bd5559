env_lib = static_library('env', run_command(find, '*.c', check: true).stdout().split(), include_directories: src)
env = declare_dependency(link_with: env_lib, include_directories: src, dependencies: [base])

# Plain C17 on libc alone: of base/ it uses only the header span.h.
libambit_args = ['-U_GNU_SOURCE', '-pedantic']
# A static library cannot hide a symbol, so those that its files share get a prefix.
foreach name : ['detect_harmless', 'detect_name', 'detect_value', 'needles_add', 'needles_found', 'placeholder_make',
                'placeholder_name', 'set_add', 'set_find', 'set_free', 'set_reserve']
  libambit_args += '-D@0@=ambit_private_@0@'.format(name)
endforeach
libambit = both_libraries('ambit', 'detect.c', 'detect_name.c', 'filter.c', 'set.c', include_directories: src,
  c_args: libambit_args, gnu_symbol_visibility: 'hidden', version: '0.1.0', install: true,
  override_options: ['b_lto=false'])

install_headers('ambit.h')
install_man(meson.project_source_root() / 'man/libambit.3')
import('pkgconfig').generate(libambit, description: 'Builds a child process\'s environment with no secret in it')

if get_option('tests')
  executable('example_launcher', meson.project_source_root() / 'examples/launcher.c', c_args: '-U_GNU_SOURCE',
    link_with: libambit.get_static_lib())
endif
