"""The data sets that have names."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dglmodels.data.download import RemoteFile


@dataclass(frozen=True, kw_only=True)
class Source:
    reader: str
    """`module:function` under dglmodels.data. It takes the files' paths."""
    files: Sequence[RemoteFile] = ()
    about: str
    split: str
    credit: str
    normalize: str = "none"
    metric: str = "accuracy"


_GITHUB = "https://raw.githubusercontent.com"
_RANDOM = "random 60/20/20"
_AMAZON = "McAuley et al. 2015; Shchur et al. 2018"
_HETEROPHILY = f"{_GITHUB}/yandex-research/heterophilous-graphs/a431395582e929d88271309716bea4fe24ce6318/data"


def _planetoid(name: str) -> Source:
    address = f"{_GITHUB}/kimiyoung/planetoid/af6abf468a772cc055bec88c52e4d6f51b7c37e3/data"
    lines = (Path(__file__).parent / "sources" / "planetoid.sha256").read_text().splitlines()
    checksums = {file: checksum for checksum, file in map(str.split, lines)}
    files = [f"ind.{name}.{part}" for part in ("y", "allx", "ally", "tx", "ty", "graph", "test.index")]
    return Source(
        reader="sources.planetoid:read",
        files=[RemoteFile(f"planetoid/{file}", f"{address}/{file}", checksums[file]) for file in files],
        about="citations, word features",
        split="public, 20 a class",
        credit="Sen et al. 2008; Yang et al. 2016",
        normalize="rows",
    )


def _with_text(file: str, about: str, credit: str, own_split: bool = False) -> Source:
    address = f"https://huggingface.co/datasets/xxwu/LLMNodeBed/resolve/main/{file}.pt"
    return Source(
        reader=f"sources.llmnodebed:{'read_social' if own_split else 'read'}",
        files=[RemoteFile(f"llmnodebed/{file}.pt", address)],
        about=about,
        split="the publisher's first" if own_split else _RANDOM,
        credit=f"{credit}; text from LLMNodeBed",
    )


def _ogb(name: str, about: str, split: str, *more: RemoteFile) -> Source:
    return Source(
        reader="sources.ogbn:read",
        files=[RemoteFile(f"ogb/{name}.zip", f"https://snap.stanford.edu/ogb/data/nodeproppred/{name}.zip"), *more],
        about=about,
        split=split,
        credit="Hu et al. 2020",
        normalize="standard",
    )


def _from_dgl(name: str, about: str, credit: str) -> Source:
    return Source(
        reader=f"sources.dgl_readers:read_{name}",
        files=[RemoteFile(f"dgl/{name}.zip", f"https://data.dgl.ai/dataset/{name}.zip")],
        about=about,
        split="the publisher's",
        credit=credit,
        normalize="standard",
    )


def _heterophilous(file: str, about: str, metric: str = "accuracy", sha256: str | None = None) -> Source:
    return Source(
        reader="sources.heterophily:read",
        files=[RemoteFile(f"heterophily/{file}.npz", f"{_HETEROPHILY}/{file}.npz", sha256)],
        about=about,
        split="the publisher's ten",
        credit="Platonov et al. 2023",
        metric=metric,
    )


def _gnn_benchmark(file: str, about: str, credit: str) -> Source:
    return Source(
        reader="sources.gnn_benchmark:read",
        files=[RemoteFile(f"dgl/{file}.zip", f"https://data.dgl.ai/dataset/{file}.zip")],
        about=about,
        split=_RANDOM,
        credit=credit,
    )


CATALOG: dict[str, Source] = {
    "demo": Source(reader="demo:read", about="synthetic, with text embeddings", split="fixed", credit="generated"),
    "cora": Source(
        reader="sources.cora:read",
        files=[
            RemoteFile(
                "cora/cora.tgz",
                "https://linqs-data.soe.ucsc.edu/public/lbc/cora.tgz",
                "0d4ed463d1627bb7f3e8420effe8f5545fd492ae8f88dab44ce86cee7b26d7e8",
            ),
            RemoteFile(
                "cora/raw_text.txt",
                f"{_GITHUB}/jianxiangyu/LLM4NG/d0d2904329aed3bf9df4ce0b7bea9ef251d2c6d6/dataset/cora_process/raw_text.txt",
                "2cac9c11a11ec1c06d1e5b6df12668dfb1569dbc4d83a54ba1a38729bff254a6",
            ),
        ],
        about="citations, with text",
        split=_RANDOM,
        credit="McCallum et al. 2000; Sen et al. 2008; text from LLM4NG",
    ),
    "citeseer": _with_text("citeseer", "citations, with text", "Giles et al. 1998"),
    "pubmed": _with_text("pubmed", "citations, with text", "Namata et al. 2012"),
    "wikics": _with_text("wikics", "Wikipedia links, with text", "Mernyei and Cangea 2020"),
    "instagram": _with_text("instagram", "followers, with text; TF-IDF features", "Huang et al. 2024", own_split=True),
    "reddit-users": _with_text("reddit", "replies, with text; TF-IDF features", "Huang et al. 2024", own_split=True),
    "ogbn-arxiv": _ogb(
        "arxiv",
        "citations, with text",
        "OGB's, by year",
        RemoteFile("ogb/titleabs.tsv.gz", "https://snap.stanford.edu/ogb/data/misc/ogbn_arxiv/titleabs.tsv.gz"),
    ),
    "ogbn-products": _ogb("products", "co-purchases, word features", "OGB's, by sales rank"),
    "planetoid/cora": _planetoid("cora"),
    "planetoid/citeseer": _planetoid("citeseer"),
    "planetoid/pubmed": _planetoid("pubmed"),
    "squirrel": Source(
        reader="sources.squirrel:read",
        files=[
            RemoteFile(
                "squirrel/squirrel.npz",
                f"{_HETEROPHILY}/squirrel.npz",
                "d436e3b42c0546b105241c0ab0766097074e68e55f67b133eeb9b0162e55cbd9",
            ),
            RemoteFile(
                "squirrel/gdem_split.npz", None, "79cde29162525a6a5fd4f522cd14328a4e9723a8523b2dc15267f4cf9893af62"
            ),
        ],
        about="Wikipedia links, word features",
        split="26 a class, as in GDEM",
        credit="Rozemberczki et al. 2021; Platonov et al. 2023",
        normalize="rows",
    ),
    "squirrel-filtered": _heterophilous(
        "squirrel_filtered",
        "Wikipedia links, word features",
        sha256="f06370ffb3116c5de8b7a600005400b2293c025e0ce2f6916d8201a825505ac7",
    ),
    "chameleon-filtered": _heterophilous(
        "chameleon_filtered",
        "Wikipedia links, word features",
        sha256="bf46f07e1fb5249280447e5fe3100f3e82fc4b93ad1e13ffcfdec924b6ac0bb5",
    ),
    "minesweeper": _heterophilous(
        "minesweeper",
        "a grid with mines",
        "roc_auc",
        "e664c8dacf1e8ac466c2c09ed4b237bd2c5541f47a6eae9c6092cb87f16412b3",
    ),
    "tolokers": _heterophilous("tolokers", "crowd workers, profile features", "roc_auc"),
    "questions": _heterophilous("questions", "users who answered each other, word embeddings", "roc_auc"),
    "roman-empire": _heterophilous("roman_empire", "the words of an article, word embeddings"),
    "amazon-ratings": _heterophilous("amazon_ratings", "co-purchases, word embeddings"),
    "amazon-computers": _gnn_benchmark("amazon_co_buy_computer", "co-purchases, word features", _AMAZON),
    "amazon-photo": _gnn_benchmark("amazon_co_buy_photo", "co-purchases, word features", _AMAZON),
    "coauthor-cs": _gnn_benchmark("coauthor_cs", "co-authors, keyword features", "Shchur et al. 2018"),
    "coauthor-physics": _gnn_benchmark("coauthor_physics", "co-authors, keyword features", "Shchur et al. 2018"),
    "flickr": _from_dgl("flickr", "images, word features", "Zeng et al. 2020"),
    "reddit": _from_dgl("reddit", "posts, word features", "Hamilton et al. 2017"),
    "twitch-gamers": Source(
        reader="sources.twitch:read",
        files=[RemoteFile("snap/twitch_gamers.zip", "https://snap.stanford.edu/data/twitch_gamers.zip")],
        about="followers, account features",
        split="fixed 50/25/25",
        credit="Rozemberczki and Sarkar 2021",
        normalize="standard",
    ),
}

UNSUPPORTED = {
    "ogbn-proteins": "its nodes have no features, which must first be made from those of its edges",
    "ogbn-mag": "it has several node types",
    "ogbn-papers100M": "its 111 million nodes do not fit in one worker's memory",
}
