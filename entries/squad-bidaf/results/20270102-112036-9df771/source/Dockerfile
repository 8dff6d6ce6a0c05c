ARG BASE=dawnbench-pytorch
FROM ${BASE}
