# Codex CLI. docs/agents.md explains the keys.
# It runs its shell tool in a sandbox of its own.
profile: nested
url: https://api.openai.com/v1
url_variable: OPENAI_BASE_URL
keys: [CODEX_API_KEY, OPENAI_API_KEY]
paths: [/responses, /models]
sign_in: [auth.openai.com, chatgpt.com]
quiet: [ab.chatgpt.com, chatgpt.com]
show:
  - .codex/AGENTS.md
  - .codex/AGENTS.override.md
  - .codex/prompts
  - .agents/skills
seeds:
  .codex/auth.json: {auth_mode: apikey, OPENAI_API_KEY: $KEY}
