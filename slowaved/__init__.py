"""The daemon. Imports point one way: `api` and `jobs` → `memory` → `retrieval` → `store`."""
