"""Ways to try things on files from inside a sandbox, for the tests of what it sees."""

import shlex

TOKEN = "ghp_" + "MadeUp0ForFiles".ljust(36, "3")


def attempts(box, scripts, *flags, **options):
    """Runs each script in one sandbox, in turn, and returns those that succeeded."""
    lines = [f"({script}) >/dev/null 2>&1 </dev/null && echo {number}" for number, script in enumerate(scripts)]
    output = box.sh("\n".join([*lines, "true"]), *flags, **options).ok()
    return [scripts[int(number)] for number in output.split()]


def readable(box, paths, *flags, **options):
    scripts = {f"cat {shlex.quote(str(path))}": path for path in paths}
    return [scripts[script] for script in attempts(box, list(scripts), *flags, **options)]


def writable(box, paths, *flags, **options):
    """The paths that can be opened for writing. Missing ones are made."""
    scripts = {f": >> {shlex.quote(str(path))}": path for path in paths}
    return [scripts[script] for script in attempts(box, list(scripts), *flags, **options)]


def refusal(result):
    """The message of a launch that ambit refused."""
    assert (result.returncode, result.stdout) == (125, ""), result.stderr
    return result.stderr


def repository(box, folder=None, files=("README", "src/main.c"), *init):
    """Makes a repository with one commit, and gives the user an identity."""
    folder = folder or box.work
    box.write("~/.gitconfig", "[user]\nname = Tester\nemail = tester@example.test\n")
    for name in files:
        box.write(folder / name, f"# {name}\n")
    box.git("init", "-q", *init, cwd=folder)
    box.git("add", "-f", ".", cwd=folder)
    box.git("commit", "-qm", "Start", cwd=folder)
    return folder


def shell(box, *flags, **options):
    """Starts a shell inside. Returns it, and a function that gives a command's output on one line."""
    process = box.start("run", *flags, "--", "sh", **options)

    def ask(script):
        process.stdin.write(f"echo $( ({script}) 2>&1 )\n".encode())
        process.stdin.flush()
        return process.line()

    assert ask("echo ready") == "ready"
    return process, ask


def save_by_rename(path, text):
    draft = path.parent.parent / "draft"
    draft.write_text(text)
    draft.rename(path)
