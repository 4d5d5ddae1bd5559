# Reads the code, and comments on issues and pull requests.
net: board
creds: board
fs_work: ro
profile: analyst
