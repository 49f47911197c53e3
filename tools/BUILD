exports_files([
    "merge_objects.sh",
    "private_copy.sh",
    "program_array.sh",
])
