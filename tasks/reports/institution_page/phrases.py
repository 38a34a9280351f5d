"""Every sentence of an institution's page, in English and in Brazilian Portuguese."""

from warehouse.schema.institutions import KIND_HAS_NONE, LIKE_HAVE_NONE, MOST_HAVE_NONE

ENGLISH = {
    "tag": "en",
    "language": "English",
    "marks": ",.",
    "unnamed": "Institution {id}",
    "study": "Study {study}",
    "all": "All institutions",
    "poor": "poor",
    "medium": "medium",
    "good": "good",
    "excellent": "excellent",
    "grade": "Your grade: {grade}",
    "grade_for_size": "Your grade for your size: {grade}",
    "score": "Your score is {score}, from 0 to 1.",
    "score_for_size": "Your score is {score}, from 0 to 1, against institutions of like size ({column}: "
    "{size}).",
    "place": "That is place {rank} of {count}.",
    "place_in_group": "That is place {rank} of {count} in {group}.",
    "cuts": "Medium starts at {0}, good at {1} and excellent at {2}.",
    "also": "Without allowing for size, your grade is {grade} ({score}). That score mostly follows size.",
    "also_for_size": "Against institutions of like size ({column}: {size}), your grade is {grade} ({score}).",
    "also_exempt": "Without the outputs that are not asked of you, your grade is {grade} ({score}).",
    "unsized": "This grade mostly follows size. There is none for your size: {column} or an output is "
    "missing.",
    "unstable": "You are close to a cut: slightly different weights could change this grade.",
    "known": "The grade on record for you is {grade}.",
    "ungraded": "No grade",
    "ungraded_lead": "Too many of your outputs are empty. Send the missing figures to whoever runs this "
    "study.",
    "held_back": "What holds you back",
    "nothing_holds": "Nothing stands out: you are at or above the typical value in all that is asked of you.",
    "shortfall": "You have {value}; the typical value is {typical}.",
    "shortfall_for_size": "You have {value}; typical for your size is {typical}.",
    "less_is_better": "{output} (less is better)",
    "raise": "What would raise your grade",
    "plan": "To reach {grade}, if the others stay as they are:",
    "step": "from {value} to {target}",
    "alone": "Or just one of these: {choices}.",
    "choice": "{output} to {target}",
    "within_reach": "No target is beyond what an institution with inputs like yours achieves.",
    "top": "You have the highest grade.",
    "no_plan": "Matching the best institutions with inputs like yours would not reach {grade}.",
    "room": "They show that this much is possible:",
    KIND_HAS_NONE: "Not asked of you, since institutions of your kind have none: {outputs}.",
    LIKE_HAVE_NONE: "Not asked of you, since no institution with inputs like yours has any: {outputs}.",
    MOST_HAVE_NONE: "No target is set for what neither you nor most institutions have: {outputs}.",
    "inapplicable": "Does not apply to you: {outputs}.",
    "empty": "Empty in your data, and so not counted: {outputs}.",
    "beside": "You beside your peers",
    "beside_header": "Output|You|Typical|Best like you",
    "beside_note": "Typical is the median of those you are graded against. Best like you is the best among "
    "institutions with inputs like yours.",
    "resized": "Figures that grow with size are adjusted to yours.",
    "learn": "Whom to learn from",
    "learn_lead": "These have inputs like yours, and a higher score.",
    "efficiency": "Use of resources",
    "efficient": "No mix of the other institutions achieves your outputs with a smaller share of your "
    "inputs.",
    "inefficient": "In theory, a mix of efficient institutions would achieve your outputs with {share} of "
    "your "
    "inputs. Allowing for your scale, it would take {at_scale}.",
    "favours_small": "Some outputs do not grow with size. Where inputs do, this favours the smallest.",
    "mix": "The mix:",
    "weight": "weight {weight}",
    "slack": "Beyond that, the mix would save: {savings}.",
    "footer": "Made by Trilha. It compares figures, and cannot say what causes them.",
}

PORTUGUESE = {
    "tag": "pt-BR",
    "language": "Português",
    "marks": ".,",
    "unnamed": "Instituição {id}",
    "study": "Estudo {study}",
    "all": "Todas as instituições",
    "poor": "fraco",
    "medium": "regular",
    "good": "bom",
    "excellent": "excelente",
    "grade": "Seu conceito: {grade}",
    "grade_for_size": "Seu conceito para o seu porte: {grade}",
    "score": "Sua nota é {score}, de 0 a 1.",
    "score_for_size": "Sua nota é {score}, de 0 a 1, entre instituições de porte parecido ({column}: "
    "{size}).",
    "place": "É o {rank}º lugar entre {count}.",
    "place_in_group": "É o {rank}º lugar entre {count} em {group}.",
    "cuts": "Regular começa em {0}, bom em {1} e excelente em {2}.",
    "also": "Sem levar em conta o porte, seu conceito é {grade} ({score}). Essa nota reflete sobretudo o "
    "porte.",
    "also_for_size": "Entre instituições de porte parecido ({column}: {size}), seu conceito é {grade} "
    "({score}).",
    "also_exempt": "Sem os resultados que não são cobrados de você, seu conceito é {grade} ({score}).",
    "unsized": "Este conceito reflete sobretudo o porte. Não há conceito para o seu porte: falta {column} ou "
    "algum resultado.",
    "unstable": "Você está perto de um corte: pesos um pouco diferentes poderiam mudar este conceito.",
    "known": "Seu conceito registrado é {grade}.",
    "ungraded": "Sem conceito",
    "ungraded_lead": "Há resultados demais em branco. Envie os dados que faltam a quem conduz este estudo.",
    "held_back": "O que mais pesa contra",
    "nothing_holds": "Nada se destaca: você alcança ou supera o valor típico em tudo o que é cobrado.",
    "shortfall": "Você tem {value}; o valor típico é {typical}.",
    "shortfall_for_size": "Você tem {value}; o típico para o seu porte é {typical}.",
    "less_is_better": "{output} (quanto menos, melhor)",
    "raise": "O que elevaria o seu conceito",
    "plan": "Para chegar a {grade}, se as demais ficarem como estão:",
    "step": "de {value} para {target}",
    "alone": "Ou apenas uma destas metas: {choices}.",
    "choice": "{output} para {target}",
    "within_reach": "Nenhuma meta vai além do que alcança uma instituição com recursos parecidos com os "
    "seus.",
    "top": "Você tem o conceito mais alto.",
    "no_plan": "Igualar as melhores instituições com recursos parecidos não bastaria para chegar a {grade}.",
    "room": "Elas mostram que é possível ir até aqui:",
    KIND_HAS_NONE: "Não se cobra de você o que as instituições do seu tipo não têm: {outputs}.",
    LIKE_HAVE_NONE: "Não se cobra de você o que nenhuma instituição com recursos parecidos tem: {outputs}.",
    MOST_HAVE_NONE: "Não há meta para o que nem você nem a maioria das instituições tem: {outputs}.",
    "inapplicable": "Não se aplica a você: {outputs}.",
    "empty": "Em branco nos seus dados e, por isso, fora da nota: {outputs}.",
    "beside": "Você e seus pares",
    "beside_header": "Resultado|Você|Típico|Melhor par",
    "beside_note": "Típico é a mediana das instituições com que você é comparado. Melhor par é o melhor "
    "valor "
    "entre as que têm recursos parecidos com os seus.",
    "resized": "Os valores que crescem com o porte foram ajustados ao seu.",
    "learn": "Com quem aprender",
    "learn_lead": "Estas têm recursos parecidos com os seus e nota mais alta.",
    "efficiency": "Uso dos recursos",
    "efficient": "Nenhuma combinação das outras instituições alcança os seus resultados com uma fração menor "
    "dos seus recursos.",
    "inefficient": "Em teoria, uma combinação de instituições eficientes alcançaria os seus resultados com "
    "{share} dos seus recursos. Considerando a sua escala, seriam {at_scale}.",
    "favours_small": "Alguns resultados não crescem com o porte. Se os recursos crescem, isso favorece as "
    "menores.",
    "mix": "A combinação:",
    "weight": "peso {weight}",
    "slack": "Além disso, a combinação pouparia: {savings}.",
    "footer": "Feito pelo Trilha. Ele compara números, mas não diz o que os causa.",
}

LANGUAGES = (ENGLISH, PORTUGUESE)
