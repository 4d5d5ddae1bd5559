extends: reviewer
net: open
allow: ["@crates", "*.example.test", db.example.test:5432, localhost:6379]
deny: [ads.example.test]
offline: false
publish: [3000, "8080:80"]
creds: git-write
repos: [acme/app, acme-labs/*]
branches: [task/*]
merge: true
secrets:
  - name: SERVICE_TOKEN
    host: api.example.test
    path: /v1
    methods: [GET, POST]
    header: X-Service-Key
env: [CI, MODE=test]
reveal: [DB_PASSWORD]
fs_work: rw
fs_cbnet: hidden
read: [~/notes]
write: [~/out]
hide: [private]
home: shared
profile: nested
agent: none
timeout: 30m
