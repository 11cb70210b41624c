"""What a browser gets: a form that asks for the token, and a bank's page.

The live page is at `/?bank=BANK` and asks under `/page/`. A session opens those routes and no others.
"""

import html
from importlib import resources
from string import Template

from memkraft.errors import collecting
from memkraft.gateway import live, sessions
from memkraft.gateway.caller import Caller
from memkraft.gateway.web import Headers, HttpRefusal, HttpRequest, Response
from memkraft.view import page

PATH = "/"
PREFIX = "/page/"
SIGN_OUT = PREFIX + "sign-out"
_SHOWN_FOR = "MemKraft-Token-Id"
_FORM_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; base-uri 'none'"


def sign_in(
    request: HttpRequest, status: int = 200, problem: str = "", headers: Headers = (), *, team: bool
) -> Response:
    template = Template((resources.files("memkraft.gateway") / "sign-in.html").read_text(encoding="utf-8"))
    # A form without an action posts to the whole address, so the tab and the note in it outlast the sign-in.
    action = "" if request.path == PATH else f' action="{request.mount}/"'
    markup = template.substitute(action=action, problem=html.escape(problem), team="checked" if team else "")
    return live.html(status, markup, _FORM_POLICY, *headers)


def snapshot(caller: Caller) -> Response:
    with collecting(), caller.opened() as memory:  # the page lists damaged files itself
        response = live.html(200, page.render(memory, private=True), page.content_security_policy())
    caller.record()
    return response


def begin_session(caller: Caller, request: HttpRequest, bank: str) -> Response:
    token, _ = caller.check_bank()
    cookie = sessions.begin(caller.home, request, token)
    caller.record()
    return Response(303, headers=[("Location", f"{request.mount}/?bank={bank}"), cookie])


def frame(caller: Caller, request: HttpRequest, bank: str) -> Response:
    """Serve the live page. It holds nothing of the bank until it asks."""
    token, _ = caller.check_bank()
    owners = {"personal": token.identity, "team": token.team}
    account = {
        "identity": token.identity,
        "tokenId": token.id,
        "bank": bank,
        "banks": {kind: owners[kind] for kind in token.banks},
        "signOut": request.mount + SIGN_OUT,
    }
    return live.frame({"api": f"{request.mount}{PREFIX}{bank}/", "writes": not token.read_only, "account": account})


def respond(caller: Caller, request: HttpRequest, route: str) -> Response:
    """Answer a question or take an action of the live page. "Unchanged" shows nothing, and is not logged."""
    caller.operation = "review" if route == live.ACT else "view"
    # A browser's tabs share one cookie, so a sign-in in another tab must not pass for this page's own.
    if caller.token and request.header(_SHOWN_FOR) not in (None, caller.token.id):
        raise HttpRefusal(401, "session.changed", "Someone else has signed in here; reload the page.")
    steps = live.steps_in(request) if route == live.ACT else None
    with caller.opened(writes=route == live.ACT) as memory:
        response = live.act(memory, steps) if route == live.ACT else live.answer(memory, request, route)
    if response.body:
        caller.record()
    return response
