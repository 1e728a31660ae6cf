"""The PDB reader. It gives the names, and the modules, of the PE image that was linked with it.

- `streams`: the container, and the GUID and age that pair it with its image.
- `modules`: the DBI stream, which lists the objects and where their sections were placed.
- `codeview`: the records that symbol and type streams consist of.
- `types`, `symbols`, `compile_units`, `lines`, `inline_sites`: what is read from those.

Only `streams` can be imported without numpy.

No library would do: lief reads PDBs only in its paid edition, and pip found no Windows wheel of
symbolic. purepdb 0.6.0 takes 9.6 s of a busy core to list the 250,000 functions of a generated
341 MB PDB, where this takes 5.2 s for functions and variables.
"""
