ARG BASE=dawnbench-tensorflow
FROM ${BASE}
