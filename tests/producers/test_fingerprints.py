"""A state knows the files that it has read by their events' fingerprints."""

from folders import Folder

FILES = {
    "a.jsonl": """\
{"type": "post", "time": 1, "user": "u", "resource": "r", "tags": ["a", "é"], "private": false}
{"type": "interaction", "time": 2.5, "user": "u", "page": "tag", "tags": ["a"], "id": "7"}
{"type": "interaction", "time": 2.5, "user": "u", "page": "tag", "tags": ["a"], "id": "7"}
{"type": "concept", "time": 3, "user": "u", "concept": "c", "tags": []}
{"type": "membership", "time": 4, "user": "u", "group": "g", "member": false}
{"type": "delete", "time": 5, "user": "u", "resource": "r"}
{"type": "spam", "time": 6, "user": "v"}
{"type": "erase", "time": 7, "user": "u"}
""",
    "b.log": '::1 - u [01/Jan/2020:00:00:00 +0000] "GET /tag/a HTTP/1.1" 200 1 "-" "Mozilla"\n' * 2,
    "c.csv": "user,item,time,tag\nu,r,1600000000,a\nu,r,1600000001,b\n",
}
# What the version of state format 1 gave for them.
FINGERPRINTS = (
    "aeada69d51739e7b 7c1ad847d1a2a75d 1a52520150ed2372 af6cf6d6265b7f62 96b1459859987c8b "
    "19d81607d95732cd cc103cc4be2c7293 24c022b2de29609e 243ed4424414711e c2764dfbc35eed33 "
    "b3a1a3eeacdf8fd7 "
)


def test_fingerprints_never_change(tmp_path):
    read = Folder(tmp_path)
    read(FILES)
    found = [f"{each:016x}" for block in read.traffic.blocks() for each in block.fingerprints]
    assert found == FINGERPRINTS.split()
