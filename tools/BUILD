exports_files([
    "private_copy.sh",
    "program_array.sh",
])
