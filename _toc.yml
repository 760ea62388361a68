format: jb-book
root: book/welcome
parts:
  - caption: Before you start
    chapters:
      - file: book/setup
      - file: book/notation
  - caption: I. Attention arrives
    chapters:
      - glob: notebooks/0[1-3]_*
  - caption: II. The Transformer, piece by piece
    chapters:
      - glob: notebooks/0[4-9]_*
      - glob: notebooks/1[01]_*
  - caption: III. A translator
    chapters:
      - glob: notebooks/1[2-5]_*
  - caption: IV. Put it to the test
    chapters:
      - glob: notebooks/1[6-8]_*
  - caption: V. After 2017
    chapters:
      - glob: notebooks/19_*
      - glob: notebooks/2*
  - caption: Reference
    chapters:
      - file: book/translating
      - file: book/own_text
      - file: book/training
      - file: book/results
      - file: book/cli
      - file: book/api
      - file: book/paper
      - file: book/claims
      - file: book/history
      - file: book/references
  - caption: For instructors
    chapters:
      - file: book/instructors/guide
        sections:
          - glob: book/instructors/notes/*
      - file: book/instructors/grading
  - caption: For authors
    chapters:
      - file: book/writing_exercises
      - file: book/contributing
