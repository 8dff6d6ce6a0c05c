"""The audit catches an entry that brings knowledge with it, or works after its checkpoint."""
