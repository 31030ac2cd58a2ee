"""Reads CellML, SBML and Myokit files into a `Model`. `loading.py` calls the rest in order.

XML is first rewritten in the forms that Myokit reads rightly. Myokit then parses every format, and
its expressions are converted to sympy's.
"""
