# Codex CLI. docs/agents.md explains the keys.
# It runs its shell tool in a sandbox of its own.
profile: nested
url: https://api.openai.com/v1
url_variable: OPENAI_BASE_URL
keys: [CODEX_API_KEY, OPENAI_API_KEY]
requests:
  /responses: [GET, POST]
  /models: [GET]
sign_in: [auth.openai.com, chatgpt.com]
quiet_with_key: [chatgpt.com]
quiet: [ab.chatgpt.com, raw.githubusercontent.com]
show:
  - .codex/AGENTS.md
  - .codex/AGENTS.override.md
  - .codex/prompts
skills: [.codex/skills, .agents/skills]
seeds:
  .codex/auth.json: {auth_mode: apikey, OPENAI_API_KEY: $KEY}
  # Updates and plugins come from GitHub, whose refusal must stay in the summary. A daemon would run the commands of
  # every sandbox that shares this home under the role of the first.
  .codex/config.toml: |
    check_for_update_on_startup = false

    [features]
    plugins = false
    daemon_auto_start = false
    api_key_model_discovery = false
