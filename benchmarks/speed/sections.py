"""The races, by the marker of their table in docs/benchmarks.md."""

from benchmarks.speed import features, growth, peers, surroundings

SECTIONS = {
    "peers": peers.RACES,
    "features": features.RACES,
    "surroundings": surroundings.RACES,
    "growth": growth.RACES,
}
