ARG BASE=dawnbench-$base
FROM ${BASE}
