"""The last step for a node made from masks: each point looks for the boundary along its normal."""
