# Gemini CLI. docs/agents.md explains the keys.
url: https://generativelanguage.googleapis.com
url_variable: GOOGLE_GEMINI_BASE_URL
keys: [GEMINI_API_KEY]
paths: [/v1beta/models, /v1/models]
sign_in: [accounts.google.com, oauth2.googleapis.com, www.googleapis.com, cloudcode-pa.googleapis.com]
quiet: [play.googleapis.com]
show:
  - .gemini/GEMINI.md
  - .gemini/commands
  - .gemini/skills
  - .gemini/agents
  - .agents/skills
seeds:
  .gemini/settings.json:
    security: {auth: {selectedType: gemini-api-key}}
