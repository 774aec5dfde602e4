"""A made-up corpus in ConvAI2's format."""

HOBBIES = "ski bake paint sing swim knit run read fish hike dance sew".split()  # noqa: SIM905


def dialogue(hobby, fold):
    persona = [f"your persona: i {hobby}.", f"your persona: i live in {fold}."]
    turns = [f"hi from {fold}, {hobby} fan\thello", "how are you?\tfine", f"any hobby?\ti {hobby}"]
    return "".join(f"{number} {line}\n" for number, line in enumerate(persona + turns, start=1))


def write(folder):
    folder.mkdir()
    for fold in ("train_self", "valid_both"):
        text = "".join(dialogue(hobby, fold[:5]) for hobby in HOBBIES)
        (folder / f"{fold}_original_no_cands.txt").write_text(text)
