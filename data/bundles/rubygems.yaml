allow: [rubygems.org, index.rubygems.org]
