name: default
title: dawnbench default
package: simplejpeg
how: >-
  Processes cut a crop's blocks out of a JPEG at its restart markers. libjpeg-turbo decodes them, at
  a reduced scale where that is enough, and OpenCV scales and mirrors in one pass. Threads shift
  small images hundreds at a time.
format: JPEGs with restart markers
convert_base: plain
convert_debian: [libjpeg-turbo-progs]
convert_optional: true
modes: [alone, model, ranks, filter]
