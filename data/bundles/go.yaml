# Not storage.googleapis.com, where anyone can own a bucket.
allow: [proxy.golang.org, sum.golang.org]
