"""Haystack's retrievers, ranker and extractive reader. It runs in an environment of its own.

It reads {"passages": [...], "queries": [...]}, and writes for each query the best span's passage,
its start and end, the reader's score and the ranker's best.
"""

import json
import sys
from typing import Any

from haystack import Document, Pipeline
from haystack.components.joiners import DocumentJoiner
from haystack.components.retrievers import InMemoryBM25Retriever, InMemoryEmbeddingRetriever
from haystack.document_stores.in_memory import InMemoryDocumentStore
from haystack_integrations.components.embedders import sentence_transformers as embedders
from haystack_integrations.components.rankers import sentence_transformers as rankers
from haystack_integrations.components.readers.transformers import TransformersExtractiveReader

READING = "deepset/tinyroberta-squad2"


def build(passages: list[str], embedding: str, reranking: str) -> Pipeline:
    store, pipeline = InMemoryDocumentStore(), Pipeline()
    documents = [Document(id=str(at), content=text) for at, text in enumerate(passages)]
    embedder = embedders.SentenceTransformersDocumentEmbedder(model=embedding, progress_bar=False)
    store.write_documents(embedder.run(documents)["documents"])
    components = {
        "embed": embedders.SentenceTransformersTextEmbedder(model=embedding, progress_bar=False),
        "meaning": InMemoryEmbeddingRetriever(store),
        "words": InMemoryBM25Retriever(store),
        "join": DocumentJoiner(join_mode="reciprocal_rank_fusion", top_k=10),
        "rank": rankers.SentenceTransformersSimilarityRanker(model=reranking, top_k=3),
        "read": TransformersExtractiveReader(model=READING, top_k=1, no_answer=False),
    }
    for name, component in components.items():
        pipeline.add_component(name, component)
    links = "embed.embedding meaning", "meaning join", "words join", "join rank", "rank read"
    for link in links:
        pipeline.connect(*link.split())
    return pipeline


def answer(pipeline: Pipeline, query: str) -> list[Any]:
    inputs = {name: {"query": query} for name in ("words", "rank", "read")}
    found = pipeline.run(inputs | {"embed": {"text": query}}, include_outputs_from={"rank"})
    best, ranked = found["read"]["answers"][0], found["rank"]["documents"][0]
    span = best.document_offset
    return [int(best.document.id), span.start, span.end, best.score, ranked.score]


if __name__ == "__main__":
    job = json.load(sys.stdin)
    built = build(job["passages"], *sys.argv[1:3])
    print(json.dumps([answer(built, query) for query in job["queries"]]))
