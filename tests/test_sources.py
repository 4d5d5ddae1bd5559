"""Rules about the source itself."""

import re

from world.enter import CHECKOUT

NOT_CODE = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.S)
ENVIRONMENT = r"_*environ\b|(?:g_|secure_)?(?:get|set|put|unset|clear)env\s*\("
PROCESSES = (
    r"(?:system|popen|wordexp|daemon|f?exec[lv]\w*|v?fork|forkpty|_Fork|clone3?|posix_spawnp?|g_spawn\w*)\s*\("
    r"|(?:SYS|__NR)_(?:execve\w*|v?fork|clone3?)\b"
)
FORBIDDEN = re.compile(rf"(?<![\w.])(?<!->)(?:{ENVIRONMENT}|{PROCESSES})")


def forbidden_in(code):
    return FORBIDDEN.findall(NOT_CODE.sub(" ", code))


def test_one_file_starts_processes_and_none_uses_the_ambient_environment():
    found = {str(path.relative_to(CHECKOUT)): forbidden_in(path.read_text()) for path in CHECKOUT.glob("src/*/*.[ch]")}
    allowed = found.pop("src/base/spawn.c")
    assert allowed and not any("env" in call for call in allowed)
    assert {name: calls for name, calls in found.items() if calls} == {}


def test_the_search_finds_what_it_should():
    for code in ("char **e = environ;", 'system("x");', "popen (a, b)", "execvp(a, b)", 'getenv("A")', "SYS_execveat"):
        assert forbidden_in(code), code
    assert not forbidden_in('/* system() */ add_system(p); puts("environ"); environment_build(e);')
