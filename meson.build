project('ambit', 'c', version: '0.1.0', license: 'MIT', meson_version: '>= 0.61',
  default_options: ['c_std=c17', 'buildtype=debugoptimized', 'warning_level=2', 'b_pie=true', 'b_lto=true',
    'libexecdir=libexec'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-DAMBIT_VERSION="@0@"'.format(meson.project_version()),
  '-Wformat=2', '-Wshadow', '-Wconversion', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla',
  '-fstack-protector-strong', '-fstack-clash-protection', '-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2',
  '-ffunction-sections', '-fdata-sections',
  language: 'c')
add_project_link_arguments('-Wl,-z,relro,-z,now,-z,noexecstack', '-Wl,--gc-sections', language: 'c')
# Across files, GCC takes any length for one that may have wrapped round. The sanitized build keeps these warnings.
if get_option('b_lto') and cc.get_id() == 'gcc'
  add_project_link_arguments('-flto=auto', '-Wno-stringop-overflow', '-Wno-stringop-overread', language: 'c')
endif

src = include_directories('src', '.')
helper_dir = 'libexec/ambit'

# Loading a library costs a fortieth of a launch. Those that parse what a sandbox wrote stay shared all the same, so that
# the distribution's fixes reach them.
libevent = dependency('libevent_core', static: true)
yaml = dependency('yaml-0.1', static: true)
jansson = dependency('jansson')

# Sources are found by pattern.
find = ['sh', '-c', 'ls -d $0 2>/dev/null; true']
data_table = custom_target('data', output: 'data_files.c',
  input: run_command(find, 'data/*.txt data/*/*.txt data/*.yaml data/*/*.yaml', check: true).stdout().split(),
  command: [find_program('tools/embed.py'), '@OUTPUT@', meson.current_source_dir() / 'data', '@INPUT@'])

seccomp_tool = executable('seccomp', 'tools/seccomp.c', c_args: ['-D_DEFAULT_SOURCE', '-fno-sanitize=all'], native: true,
  dependencies: dependency('libseccomp', native: true), override_options: ['b_sanitize=none', 'b_coverage=false'])
seccomp_table = custom_target('seccomp_filters', output: 'seccomp_filters.c', capture: true,
  input: run_command(find, 'data/seccomp/*.rules', check: true).stdout().split(),
  depend_files: ['data/seccomp/common.part', 'data/seccomp/debug.part'],
  command: [seccomp_tool, host_machine.cpu_family(), '@INPUT@'])

# A part adds its helper programs here: name, sources and dependencies.
helpers = {}
foreach part : ['base', 'env', 'policy', 'audit', 'vault', 'plan', 'sandbox', 'gate', 'broker', 'cli']
  subdir('src' / part)
endforeach
subdir('bin')
subdir('libexec/ambit')
subdir('tests')
subdir('man')
subdir('completions')
subdir('schema')
subdir('packaging')
