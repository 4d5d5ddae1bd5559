# Changes the code, installs packages, and pushes to the work tree's own repositories.
net: git
creds: git-write
