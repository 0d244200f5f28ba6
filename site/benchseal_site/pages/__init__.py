"""The pages that every site has, and the parts that protocols' pages share."""
