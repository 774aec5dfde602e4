"""MTurk's calls, in order, against botocore's model of its API. Nothing is sent to Amazon."""

import html
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, urlencode

import pytest
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.responses import HTMLResponse
from starlette.routing import Route

from cdg_parlai import CdgError
from cdg_parlai.crowdsourcing.command import Crowd
from cdg_parlai.crowdsourcing.desk import Desk
from cdg_parlai.crowdsourcing.roster import Roster, Rules
from cdg_parlai.crowdsourcing.study import Study
from tests.launches import BRISK, fill, printed_after, running, spare_port, submit
from tests.studies import SYSTEMS, carelessly, designed, send_page, write_systems

pytest.importorskip("cdg_parlai.compat.mephisto", reason="run: make crowd")

import boto3
from botocore.stub import ANY, Stubber

from cdg_parlai.crowdsourcing import config, mturk, router
from cdg_parlai.crowdsourcing.ledger import Ledger

DOCS = Path(__file__).parents[1] / "docs" / "human-evaluation.md"
URL = "https://rate.example/a/"
LIVE = ["mephisto/provider=mturk", "mephisto.provider.requester_name=PROFILE"]


class Amazon(Stubber):
    """Each method queues a call that must come next, with MTurk's answer."""

    def balance(self):
        self.add_response("get_account_balance", {"AvailableBalance": "100.00"}, {})

    def hit_type(self, requirements=ANY):
        texts = dict.fromkeys(("Title", "Description", "Keywords"), ANY)
        times = {"AssignmentDurationInSeconds": 3600, "AutoApprovalDelayInSeconds": 7 * 86400}
        terms = {"Reward": "1.25", "QualificationRequirements": requirements}
        self.add_response("create_hit_type", {"HITTypeId": "TYPE"}, texts | times | terms)

    def posts(self, *hits, url=URL):
        for hit in hits:
            question = Holding(f"<ExternalURL>{url}</ExternalURL>")
            asked = {"HITTypeId": "TYPE", "MaxAssignments": 1, "LifetimeInSeconds": ANY}
            answer = {"HIT": {"HITId": hit, "HITTypeId": "TYPE"}}
            self.add_response("create_hit_with_hit_type", answer, asked | {"Question": question})

    def begins_with(self, *hits):
        self.balance()
        self.hit_type()
        self.posts(*hits)

    def states(self, **hits):
        for hit, state in hits.items():
            found = {"HITStatus": state, "NumberOfAssignmentsAvailable": int(state == "Assignable")}
            self.add_response("get_hit", {"HIT": found}, {"HITId": hit})

    def withdraws(self, hit):
        self.states(**{hit: "Assignable"})
        past = {"HITId": hit, "ExpireAt": datetime(2015, 1, 1)}
        self.add_response("update_expiration_for_hit", {}, past)

    def handed_in(self, hit, worker):
        found = {"Assignments": [{"AssignmentId": f"{hit}WORK", "WorkerId": worker}]}
        asked = {"HITId": hit, "AssignmentStatuses": ["Submitted"]}
        self.add_response("list_assignments_for_hit", found, asked)

    def approves(self, hit):
        self.add_response("approve_assignment", {}, {"AssignmentId": f"{hit}WORK"})


@dataclass
class Holding:
    part: str

    def __eq__(self, text):
        return self.part in text


def check_patterns(params, model, **_):
    """botocore checks names, types and lengths, and leaves its model's patterns to the service."""
    for name, value in params.items():
        if pattern := model.input_shape.members[name].metadata.get("pattern"):
            assert re.fullmatch(pattern, value), name


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("keys").write_text("[PROFILE]\naws_access_key_id=made-up\naws_secret_access_key=made-up")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "none"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setattr("mephisto.operations.config_handler.get_config", dict)
    monkeypatch.setattr("cdg_parlai.crowdsourcing.launch._check_proxy", lambda *_: None)


@pytest.fixture
def amazon(monkeypatch):
    """A call out of turn would only be warned of, so a test must take every warning away."""
    client = boto3.Session(profile_name="PROFILE", region_name="us-east-1").client("mturk")
    client.meta.events.register("provide-client-params.*.*", check_patterns)

    def stubbed(session, *_, endpoint_url=client.meta.endpoint_url, **__):
        client.meta._endpoint_url = endpoint_url
        stubber.accounts.add((session.profile_name, endpoint_url))
        return client

    monkeypatch.setattr(boto3.Session, "client", stubbed)
    with Amazon(client) as stubber:
        stubber.accounts, stubber.warnings = set(), []
        monkeypatch.setattr("parlai.utils.logging.warning", stubber.warnings.append)
        yield stubber
        assert stubber.warnings == []
        stubber.assert_no_pending_responses()


@pytest.fixture
def launch(amazon, monkeypatch):
    """The parts of a launch on the real MTurk. A second one finds only what is on disk."""
    monkeypatch.setattr(mturk, "_CHECK_SECONDS", 0)
    monkeypatch.setattr("builtins.input", lambda _: "yes")

    def start(*overrides):
        study = Study.open(Path("study"))
        composed = config.configure("likert", [*LIVE, *overrides], URL)
        desk = Desk(Roster(study, Rules(20, 3600)), {})
        crowd = mturk.MTurkCrowd(Ledger(study.folder, composed.mephisto), study, composed)
        crowd.prepare(desk.progress())
        crowd.invite(URL, desk.progress())
        return desk, crowd

    return start


@pytest.fixture
def workers_site(monkeypatch):
    """Stands for MTurk's own pages: it frames a task, and notes what is handed in."""

    async def answer(request):
        if request.method == "POST":
            site.handed_in.append(parse_qs((await request.body()).decode()))
            return HTMLResponse("Handed in")
        task = html.escape(request.query_params["task"])
        return HTMLResponse(f'<iframe src="{task}" width=900 height=600></iframe>')

    routes = [Route("/", answer), Route("/mturk/externalSubmit", answer, methods=["POST"])]
    with router.listen(0) as listener, router.serving(Starlette(routes=routes), listener):
        site = SimpleNamespace(url=f"http://localhost:{listener.getsockname()[1]}", handed_in=[])
        monkeypatch.setitem(mturk._SITES, "mturk_sandbox", site.url)
        yield site


def design(pages):
    write_systems(pages)
    designed("likert", "--page-size", "1", "--raters", "1")


def test_the_docs_sandbox_study_goes_from_a_hit_to_its_approval(
    amazon, workers_site, browser, monkeypatch, capsys
):
    write_systems(1)
    expect.set_options(timeout=30_000)
    monkeypatch.setattr(mturk, "_CHECK_SECONDS", 3600)
    flags = re.search(r"\n    (--public-url .*\\\n.*mturk_sandbox .*)", DOCS.read_text())[1]
    flags = flags.replace("\\\n", "").split()
    amazon.balance()
    amazon.hit_type(requirements=[])
    amazon.posts("HIT1", url=flags[1])
    amazon.states(HIT1="Reviewable")
    amazon.handed_in("HIT1", "AWORKER")
    amazon.approves("HIT1")

    def show(query):
        page.goto(f"{workers_site.url}/?{urlencode({'task': f'{url}?hitId=HIT1&{query}'})}")
        return page.frame_locator("iframe")

    study = ["likert", "--replies", *SYSTEMS, "--raters", "1", *flags, *BRISK]
    with browser.new_context() as context, running(spare_port(), *study) as url:
        assert printed_after("Workers go to", capsys).endswith("preview?groupId=TYPE")
        page = context.new_page()
        preview = show("assignmentId=ASSIGNMENT_ID_NOT_AVAILABLE")
        expect(preview.get_by_role("status")).to_contain_text("Accept this HIT")
        frame = show("assignmentId=HIT1WORK&workerId=AWORKER")
        fill(frame)
        submit(frame)
        expect(frame.get_by_text("Handed in")).to_be_visible()
    assert workers_site.handed_in == [{"assignmentId": ["HIT1WORK"], "saved": ["yes"]}]
    assert amazon.accounts == {
        ("PROFILE", "https://mturk-requester-sandbox.us-east-1.amazonaws.com")
    }
    said = capsys.readouterr().out
    assert "Assignments approved: 1." in said
    assert "Raters who count: 1" in said


def test_after_a_kill_the_same_hits_go_on_and_only_good_work_is_approved(amazon, launch, capsys):
    design(3)
    amazon.begins_with("HIT1", "HIT2", "HIT3")
    desk, crowd = launch()
    assert "at most 4 HITs on MTurk, for $5.00 plus fees" in capsys.readouterr().out
    send_page(desk, "AGOOD", task="HIT1")

    amazon.balance()
    amazon.states(HIT1="Reviewable", HIT2="Unassignable", HIT3="Assignable")
    amazon.hit_type()
    desk, crowd = launch()
    assert [crowd.knows(hit) for hit in ("HIT2", "HIT9", "")] == [True, False, False]
    send_page(desk, "ACARELESS", carelessly, task="HIT2")
    amazon.states(HIT2="Reviewable", HIT3="Reviewable")  # the third was handed in with no page
    amazon.posts("HIT4")  # two are wanted, but the researcher agreed to one more
    assert crowd.tend(desk.progress())

    send_page(desk, "AGOOD", task="HIT4")
    amazon.states(HIT4="Reviewable")
    assert (crowd.tend(desk.progress()), desk.progress().missing) == (False, 1)

    amazon.handed_in("HIT1", "AGOOD")
    amazon.approves("HIT1")
    amazon.handed_in("HIT2", "ACARELESS")
    amazon.handed_in("HIT3", "ABSENT")
    amazon.handed_in("HIT4", "AGOOD")
    amazon.approves("HIT4")
    crowd.dismiss(desk.progress())
    said = capsys.readouterr().out
    assert "Assignments approved: 2." in said
    assert "HIT2WORK, whose worker ACARELESS failed the checks" in said
    assert "HIT3WORK, whose worker ABSENT sent no page" in said


def test_mturk_s_refusals_stop_no_study_and_are_tried_again(amazon, launch, capsys):
    design(2)
    amazon.begins_with("HIT1")
    desk, crowd = launch("mephisto.task.max_num_concurrent_units=1")
    send_page(desk, "AGOOD", task="HIT1")
    amazon.add_client_error("get_hit", "ServiceFault")
    amazon.add_client_error("create_hit_with_hit_type", "RequestError", "Insufficient funds")
    assert crowd.tend(desk.progress())
    amazon.states(HIT1="Reviewable")
    amazon.posts("HIT2")
    assert crowd.tend(desk.progress())

    amazon.withdraws("HIT2")
    amazon.handed_in("HIT1", "AGOOD")
    amazon.add_client_error("approve_assignment", "RequestError", "Not now")
    crowd.dismiss(desk.progress())
    amazon.withdraws("HIT2")
    amazon.handed_in("HIT1", "AGOOD")
    amazon.approves("HIT1")
    crowd.dismiss(desk.progress())
    amazon.withdraws("HIT2")
    crowd.dismiss(desk.progress())
    assert re.findall(r"approved: (\d)", capsys.readouterr().out) == ["0", "1", "0"]
    for sign in ("could not be looked up", "Insufficient funds", "Not now; run the same command"):
        assert sign in amazon.warnings.pop(0)


def test_blocked_workers_get_the_qualification_that_the_hits_forbid(amazon, launch):
    design(1)
    Path("blocked.txt").write_text("ABLOCKED\n")
    known = {"Name": "cdg_parlai_likert_block", "QualificationTypeId": "BLOCK"}
    amazon.balance()
    for _ in range(2):
        amazon.add_response("list_qualification_types", {"QualificationTypes": []})
    amazon.add_response("create_qualification_type", {"QualificationType": known})
    given = {"QualificationTypeId": "BLOCK", "WorkerId": "ABLOCKED", "IntegerValue": 1}
    amazon.add_response(
        "associate_qualification_with_worker", {}, given | {"SendNotification": False}
    )
    amazon.add_response("list_qualification_types", {"QualificationTypes": [known]})
    rule = {"QualificationTypeId": "BLOCK", "Comparator": "DoesNotExist", "ActionsGuarded": ANY}
    amazon.hit_type(requirements=[rule, ANY])
    amazon.posts("HIT1")
    launch("mturk.worker_blocklist_paths=blocked.txt")
    amazon.assert_no_pending_responses()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (LIVE[:1], "requester_name=AWS_PROFILE"),
        ([*LIVE, "mephisto.task.task_reward=0.125"], "whole cents"),
        ([*LIVE, "mturk.worker_blocklist_paths=none.txt"], r"none\.txt should be"),
        ([LIVE[0], "mephisto.provider.requester_name=other"], r"profile \(other\) could not be"),
        (LIVE, "nothing was posted"),
    ],
)
def test_nothing_is_posted_on_faulty_settings_or_without_a_yes(
    overrides, message, amazon, monkeypatch
):
    write_systems()
    monkeypatch.setattr("builtins.input", lambda _: "")
    if overrides == LIVE:
        amazon.balance()
    flags = ["--replies", *SYSTEMS, "--port", "0", "--public-url", URL, "--overrides", *overrides]
    with pytest.raises(CdgError, match=message):
        Crowd._run_args(["likert", *flags])
