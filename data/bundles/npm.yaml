# No host is built in: it is the registry that the caller's own npm is set to use.
allow: []
