"""An upload is one blob, and a join names its members. So a join's record is small however much it holds."""

from collections import defaultdict

import sqlalchemy as sa

from gdserve.store.tables import dataset_members, dataset_parts


def blobs_of(connection: sa.Connection, dataset_ids: list[str]) -> list[str]:
    """In the order of the rows."""
    parts, members = dataset_parts.c, dataset_members.c
    tree = dataset_members.select().where(members.dataset_id.in_(dataset_ids)).cte(recursive=True)
    tree = tree.union(dataset_members.select().join(tree, members.dataset_id == tree.c.member_id))
    of_uploads = sa.select(parts.dataset_id, parts.position, parts.blob)
    query = sa.union_all(
        tree.select(),
        of_uploads.where(parts.dataset_id.in_(dataset_ids)),
        of_uploads.where(parts.dataset_id.in_(sa.select(tree.c.member_id)), parts.dataset_id.not_in(dataset_ids)),
    )
    within = defaultdict(list)
    for dataset_id, _, one in sorted(map(tuple, connection.execute(query)), reverse=True):
        within[dataset_id].append(one)
    blobs, pending = [], dataset_ids[::-1]
    while pending:
        if (one := pending.pop()).startswith("blob_"):
            blobs.append(one)
        pending += within[one]
    return blobs
