# A download starts at github.com, and is redirected.
allow: [github.com, release-assets.githubusercontent.com, objects.githubusercontent.com]
