"""The state behind the mock api.github.com, and enough REST and GraphQL over it for gh."""

import itertools
import re
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from world.github_graphql import GraphQLError, execute

Node = dict[str, Any]
NOW = "2024-01-01T00:00:00Z"
GIT_ENV = {"PATH": "/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM": "1"} | {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Mock"), ("EMAIL", "mock@example.test"))
}


def git(path: Path, *arguments: str, stdin: str = "") -> str:
    command = ["git", "--git-dir", str(path), *arguments]
    return subprocess.run(command, input=stdin, env=GIT_ENV, text=True, stdout=subprocess.PIPE, check=True).stdout


def first(items: list[Node], key: str, value: Any) -> Node | None:
    return next((item for item in items if item[key] == value), None)


class Mutations:
    """The root of a mutation. Any field is recorded and succeeds, so that only the broker can stop one."""

    def __init__(self, api: "Api") -> None:
        self.api = api

    def get(self, name: str) -> str | Callable[[Node], Node]:
        return "Mutation" if name == "__typename" else lambda arguments: self.api.mutate(name, arguments["input"])


class Api:
    def __init__(self) -> None:
        self.numbers = itertools.count(1)
        self.nodes: dict[str, Node] = {}
        self.repos: dict[str, Node] = {}
        self.mutations: list[str] = []
        self.viewer = self.add("User", login="mock-user", name="Mock User")

    def add(self, kind: str, **members: Any) -> Node:
        node = {"__typename": kind, "id": f"{kind}_{next(self.numbers)}", "createdAt": NOW, "updatedAt": NOW, **members}
        self.nodes[node["id"]] = node
        return node

    def add_repo(self, full_name: str, path: Path, private: bool) -> Node:
        owner, name = full_name.split("/")
        repo = self.add("Repository", name=name, nameWithOwner=full_name, path=path, isPrivate=private, items=[])
        self.repos[full_name.lower()] = repo

        def numbered(arguments: Node) -> Node | None:
            return first(repo["items"], "number", arguments["number"])

        def listed(kind: str, arguments: Node) -> list[Node]:
            head = arguments.get("headRefName")
            return [
                item
                for item in repo["items"]
                if item["__typename"] == kind
                and item["state"] in (arguments.get("states") or [item["state"]])
                and head in (None, item.get("headRefName"))
            ]

        repo.update(
            owner=self.add("Organization", login=owner),
            url=f"https://github.com/{full_name}",
            defaultBranchRef={"name": "main"},
            hasIssuesEnabled=True,
            viewerPermission="WRITE",
            tempCloneToken="made-up-clone-token",
            labels=[],
            assignableUsers=[self.viewer],
            issue=numbered,
            pullRequest=numbered,
            issueOrPullRequest=numbered,
            issues=lambda arguments: listed("Issue", arguments),
            pullRequests=lambda arguments: listed("PullRequest", arguments),
            label=lambda arguments: first(repo["labels"], "name", arguments["name"]),
        )
        return repo

    def add_item(self, repo: Node, kind: str, given: Node) -> Node:
        number = len(repo["items"]) + 1
        url = f"{repo['url']}/{'issues' if kind == 'Issue' else 'pull'}/{number}"
        item = self.add(kind, repository=repo, number=number, url=url, state="OPEN", author=self.viewer)
        item.update(given, comments=[], reviews=[], labels=[self.node(label) for label in given.get("labelIds") or []])
        item.update(headRepositoryOwner=repo["owner"], headRepository=repo, mergeStateStatus="CLEAN")
        repo["items"].append(item)
        return item

    def add_project(self, owner: str) -> Node:
        return self.add("ProjectV2", resourcePath=f"/orgs/{owner}/projects/1")

    def node(self, identifier: str) -> Node:
        if identifier not in self.nodes:
            raise GraphQLError(f"Could not resolve to a node with the global id of '{identifier}'")
        return self.nodes[identifier]

    def mutate(self, name: str, given: Node) -> Node:
        self.mutations.append(name)
        keys = ("repositoryId", "subjectId", "labelableId", "pullRequestId", "issueId", "projectId", "id")
        target = next((self.node(given[key]) for key in keys if key in given), {})
        if name in ("createIssue", "createPullRequest"):
            target = self.add_item(target, name.removeprefix("create"), given)
        elif name in ("addComment", "addPullRequestReview"):
            kind, place = ("IssueComment", "comments") if name == "addComment" else ("PullRequestReview", "reviews")
            comment = self.add(kind, repository=target["repository"], author=self.viewer, url=target["url"], **given)
            target[place].append(comment)
            return {"commentEdge": {"node": comment}}
        elif name in ("updateIssue", "updatePullRequest"):
            target.update({key: given[key] for key in ("title", "body") if key in given})
            if "labelIds" in given:
                target["labels"] = [self.node(label) for label in given["labelIds"]]
        elif name == "addLabelsToLabelable":
            target["labels"] += [self.node(label) for label in given["labelIds"]]
        elif name.startswith(("close", "reopen")):
            target["state"] = "CLOSED" if name.startswith("close") else "OPEN"
        elif name == "mergePullRequest":
            self.merge(target)
        return {"issue": target, "pullRequest": target}

    def merge(self, pull: Node) -> None:
        git(pull["repository"]["path"], "update-ref", f"refs/heads/{pull['baseRefName']}", pull["headRefName"])
        pull["state"] = "MERGED"

    def graphql(self, request: Node) -> Node:
        query = {
            "__typename": "Query",
            "viewer": self.viewer,
            "user": self.viewer,
            "repository": lambda arguments: self.repos.get(f"{arguments['owner']}/{arguments['name']}".lower()),
            "node": lambda arguments: self.node(arguments["id"]),
            "nodes": lambda arguments: [self.nodes.get(identifier) for identifier in arguments["ids"]],
            "__type": {"fields": []},
        }
        return execute(request, {"query": query, "mutation": Mutations(self)})

    def rest(self, method: str, path: str, given: Node) -> tuple[int, Any]:
        """The status and the reply: text, or what becomes JSON. Any write that it does not know succeeds."""
        if path in ("/", "/user"):
            return 200, {"login": self.viewer["login"]}
        found = re.fullmatch(r"/repos/([^/]+/[^/]+)/?(.*)", path)
        repo = self.repos.get(found[1].lower()) if found else None
        if found and repo and (reply := self.rest_of_repo(repo, f"{method} {found[2]}", given)) is not None:
            return 200, reply
        return (404, {"message": "Not Found"}) if method in ("GET", "HEAD") else (200, {})

    def rest_of_repo(self, repo: Node, route: str, given: Node) -> Any:
        if route == "GET ":
            clone_token = {"temp_clone_token": repo["tempCloneToken"]}
            return {"full_name": repo["nameWithOwner"], "node_id": repo["id"], **clone_token, "default_branch": "main"}
        if route == "GET hooks":
            return [{"config": {"url": "https://hooks.example.test/made-up-hook-token"}}]
        if route == "POST issues":
            return {"number": self.add_item(repo, "Issue", given)["number"]}
        if route == "POST labels":
            repo["labels"].append(self.add("Label", repository=repo, **given))
        elif found := re.fullmatch(r"(PATCH|DELETE) labels/(.+)", route):
            label = first(repo["labels"], "name", found[2])
            if label and found[1] == "DELETE":
                repo["labels"].remove(label)
            elif label:
                label.update(given, name=given.get("new_name", label["name"]))
        elif found := re.fullmatch(r"DELETE git/(refs/.+)", route):
            git(repo["path"], "update-ref", "-d", found[1])
        elif found := re.fullmatch(r"(GET|PUT) pulls/(\d+)(/merge)?", route):
            pull = repo["items"][int(found[2]) - 1]
            if found[1] == "GET":
                return git(repo["path"], "diff", f"{pull['baseRefName']}...{pull['headRefName']}")
            self.merge(pull)
        return None
