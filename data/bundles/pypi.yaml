# The caller's own pip index is added to these.
allow: [pypi.org, files.pythonhosted.org]
