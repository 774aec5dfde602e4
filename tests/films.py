"""A made-up corpus in CMU DoG's format."""

import json

HEROES = "Ada Boris Cleo Dmitri Edna Fritz Gita Hugo Ines Jorge Kira Lars".split()  # noqa: SIM905


def document(hero):
    facts = {
        "movieName": f"{hero} Returns",
        "year": "1999",
        "genre": "Drama",
        "director": "Someone",
        "introduction": "A film.",
        "cast": ["An actor"],
        "rating": ["Good"],
        "critical_response": ["fine"],
    }
    return {"0": facts} | {str(n): f"In part {n}, {hero} sails home." for n in (1, 2, 3)}


def conversation(film, fold):
    hero = HEROES[film]
    lines = [
        ("user1", 0, "Hi there!"),
        ("user2", 0, "Hello."),
        ("user1", 0, f"Who directed it, in {fold}?"),
        ("user2", 0, "Someone did."),
        ("user2", 0, "In 1999."),
        ("user1", 1, f"What does {hero} do in {fold}?"),
        ("user2", 1, f"{hero} sails home."),
        ("user1", 2, f"And then, in {fold}?"),
        ("user2", 2, "More sailing."),
    ]
    history = [{"uid": uid, "docIdx": section, "text": text} for uid, section, text in lines]
    return {"wikiDocumentIdx": film, "whoSawDoc": ["user2"], "history": history}


def write(folder):
    (folder / "conversations").mkdir(parents=True)
    (folder / "wiki_data.json").write_text(json.dumps(dict(enumerate(map(document, HEROES)))))
    for fold in ("train", "valid", "test"):
        chats = {f"{fold}{film}": conversation(film, fold) for film in range(len(HEROES))}
        (folder / "conversations" / f"{fold}_deduped.json").write_text(json.dumps(chats))
