# Sorts issues. It may write notes in the work folder, and can push nothing.
net: board
creds: board
profile: analyst
