# Not crates.io itself, which takes uploads.
allow: [index.crates.io, static.crates.io, static.rust-lang.org]
