# Manual pages, completions, the schema and the AppArmor profile.
