"""Chat templates, and a tiny backbone that has one."""

import json
import shutil

import transformers
from tokenizers import AddedToken

MARKERS = ["<open>", "<close>"]
TEMPLATES = {
    "by role": "{% for m in messages %}<open>{{ m.role }}\n{{ m.content }}<close>\n{% endfor %}"
    "{% if add_generation_prompt %}<open>assistant\n{% endif %}",
    "by brackets": "{{ bos_token }}{% for m in messages %}{% if m.role == 'assistant' %}"
    "{{ ' ' + m.content }}<close>{% else %}<open> {{ m.content }}:{% endif %}{% endfor %}",
    "no system": "{% for m in messages %}{% if m.role == 'system' %}"
    "{{ raise_exception('no system role') }}{% endif %}<open>{{ m.content }}<close>{% endfor %}",
    "escaping": "{{ ''.__class__.__mro__[1].__subclasses__() }}",
}


def write(backbone, folder, template="by role", stop="<close>"):
    """Its tokenizer does not know the template's markers to be special."""
    shutil.copytree(backbone, folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens([AddedToken(each, special=False, normalized=False) for each in MARKERS])
    tokenizer.chat_template = TEMPLATES[template]
    tokenizer.save_pretrained(folder)
    stops = {"eos_token_id": [tokenizer.convert_tokens_to_ids(stop)]}
    (folder / "generation_config.json").write_text(json.dumps(stops))
    return str(folder)
