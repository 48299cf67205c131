<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader></teiHeader><text><front></front><body><pb n="1"/><p>On page 1 the miller <app><rdg>walked</rdg> <rdg>rode</rdg></app> home.</p>
<pb n="2"/><p>On page 2 the miller <app><rdg>walked</rdg> <rdg>rode</rdg></app> home.</p>
<pb n="3"/><p>On page 3 the miller <app><rdg>walked</rdg> <rdg>rode</rdg></app> home.</p>
</body></text></TEI>