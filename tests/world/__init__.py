"""The closed test world: namespaces with no route out, a resolver, a CA, mock servers and scratch users' folders.

docs/testing.md describes it.
"""
